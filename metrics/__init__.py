"""One small class per way to score an item."""
