"""Leave out each member of the default learner, on real and synthetic designs where it acts.

Usage: members.py [MEMBER ...]
"""

from adjustments import leave_out

REPLICATIONS = 30


def nothing(*arguments: object) -> tuple:
    return ()


# What is replaced, by what, and the sources with their rows.
MEMBERS = {
    "products": (
        "proposals.Proposer._products",
        nothing,
        {"triage": 1000, "hotels, trees": 2500},
    ),
    "surfaces": ("proposals.Proposer._surfaces", nothing, {"ripples": 1000, "grades": 60_000}),
    "placing steps": ("selection.moved_steps", lambda *arguments: {}, {"steps": 50_000}),
    "indices": ("learner.pursue", nothing, {"network": 1000, "questionnaire": 1000}),
    "S-shaped starts": (
        "pursuit.Search.steepest",
        lambda self: self.turning()[0],
        {"network": 1000},
    ),
    "splines": ("learner.Auto._curves", nothing, {"faint curves": 20_000}),
    "kernel": ("learner.Auto._kernel", nothing, {"referrals": 1000, "computers, trees": 2500}),
    "ridge": ("learner.Auto._add_ridge", nothing, {"dense 100": 500}),
    "undersmoothing": ("ridges.UNDERSMOOTHING", 1, {"network": 1000, "doctors, network": 2500}),
}
CASES = {
    member: ((f"learners.auto.{target}", new), [(*each, REPLICATIONS) for each in sources.items()])
    for member, (target, new, sources) in MEMBERS.items()
}

if __name__ == "__main__":
    leave_out("Member", CASES, "members")
