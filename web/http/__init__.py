"""What the API and the pages share: links, downloads, limits and error responses."""
