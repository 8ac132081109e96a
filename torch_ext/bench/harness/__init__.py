"""What every subcommand shares: the peers, their processes, the clock and the tables."""
