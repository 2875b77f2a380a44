"""The ways to unlearn, each a sequence of strategies. `fedunlearn.catalog` names them."""
