"""Running the service: logs, periodic maintenance, migrations and backups."""
