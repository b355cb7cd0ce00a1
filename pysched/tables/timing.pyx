"""A processor's costs and hazards, as flat arrays; see timing.pxd."""

RULE_LIMITS = {"replays": MAX_REPLAYS, "round-robin resources": MAX_ROTATIONS, "write ports": 1}


cdef int load_costs(Costs *costs, Arena arena, model, catalog, dict tables) except -1:
    cdef int index
    costs.issue_width = model.settings["issue_width"]
    costs.timings = <Timing *>arena.take(len(tables["timings"]) * sizeof(Timing))
    for index, item in enumerate(tables["timings"]):
        costs.timings[index] = item
    costs.hazard_count = len(tables["hazards"])
    costs.hazards = <HazardRule *>arena.take(costs.hazard_count * sizeof(HazardRule))
    for index, item in enumerate(tables["hazards"]):
        costs.hazards[index] = item
    costs.has_advances = any(tables["advances"].values())
    costs.write_count = len(catalog.writes)
    costs.advances = <int8_t *>arena.take(len(catalog.reads) * costs.write_count)
    for (read, write), cycles in tables["advances"].items():
        costs.advances[<int>read * costs.write_count + <int>write] = cycles
    costs.rival_units = tables["rival_units"]
    costs.has_rules = tables["has_rules"]
    costs.rules = tables["rules"]
    costs.write_rules = <WriteRules *>arena.take(costs.write_count * sizeof(WriteRules))
    for index, item in enumerate(tables["write_rules"]):
        costs.write_rules[index] = item
    return 0
