"""A 2-D engine for one hinged machine on fixed ground, sixteen episodes at once. docs/rigid-bodies.md has the method.

A lane that has nothing to do in some part of a step is masked, and keeps its values exactly. So work is skipped only
where it would change nothing, and no episode depends on the others.
"""
