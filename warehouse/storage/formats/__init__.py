"""What stored files mean in each format, and how a warehouse moves from one to the next."""
