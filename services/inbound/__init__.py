"""What people write to agents: intake, sessions, answers, routing and actions."""
