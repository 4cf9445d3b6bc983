"""What `masterymap check` can find wrong without fitting or writing anything."""
