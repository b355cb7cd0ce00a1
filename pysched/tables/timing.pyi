RULE_LIMITS: dict[str, int]
