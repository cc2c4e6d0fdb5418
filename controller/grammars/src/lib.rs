//! Recipes from a format's grammar or specification, or from its samples.
