"""Who someone is and what they may do: users, roles, tokens and single sign-on."""
