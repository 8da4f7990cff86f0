package warnings

var scriptRules = []rule{}
