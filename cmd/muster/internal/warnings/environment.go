package warnings

var environmentRules = []rule{}
