"""What `masterymap init` finds in a set of exports, and the config that it writes."""
