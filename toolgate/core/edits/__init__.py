"""Changes to the rules, and what a change did."""
