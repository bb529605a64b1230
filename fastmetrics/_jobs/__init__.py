"""A job on files, from its options to its report: what the commands and modules share."""
