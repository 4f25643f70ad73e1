"""Inside the child: rewrite the flagged sites, and watch them."""
