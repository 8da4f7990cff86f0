package warnings

var fileRules = []rule{}
