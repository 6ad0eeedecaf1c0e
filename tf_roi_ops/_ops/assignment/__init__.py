"""Exact bipartite matching, by which a DETR pairs its queries with the targets."""
