"""The subcommands. They only translate: from flags to calls, and from results to text."""
