"""A student's posterior during an adaptive test, and the item selection that it drives."""
