"""The one place that says who a face is. Every command of the gallery asks `Matcher`.

rules.py       the arithmetic, on arrays
appearances.py faces that are taken for one person, with what photos and the user say about them
thresholds.py  how well an appearance fits each enrolled person, and how well it must
matcher.py     one person, or nobody
claims.py      what speaks against a claim or a name, though the face matches
probes.py      the indexed faces that show the person in a probe
"""
