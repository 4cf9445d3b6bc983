"""Reading what districts have: state files, answer sheets, and the tables that describe a test."""
