"""What owns terminals: ids and limits, answers, notices and holds."""
