pytest_plugins = ["agent_reach.testing"]
