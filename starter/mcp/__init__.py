"""The MCP server. Its tools use the client, so they can do just what the agent's key can."""
