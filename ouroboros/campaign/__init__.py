"""The time since day 0: orders, stops, lanes, failures and scores."""
