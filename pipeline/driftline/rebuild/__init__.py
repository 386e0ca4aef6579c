"""The batch worker: it trains each family's GHSOG on `history`, and promotes it if it is no worse."""
