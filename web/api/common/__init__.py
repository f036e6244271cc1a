"""What the API's routes share: access, errors, fields, forms, pagination and the schema."""
