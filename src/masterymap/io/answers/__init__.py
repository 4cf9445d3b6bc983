"""Wide and long tables of answers, as local testing systems export them."""
