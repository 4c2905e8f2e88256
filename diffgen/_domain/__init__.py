"""What is public: specs, taxonomies, grids and cuts. Nothing here sees a count."""
