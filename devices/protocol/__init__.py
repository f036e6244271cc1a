"""What the agent and the server say to each other, and how a client connects."""
