package records

// These are the keys of limits and rates.

func Limit(name string) Key  { return key('a').text("l" + name) }
func Rate(name string) Key   { return key('a').text("r" + name) }
func Windows() Key           { return key('a').text("w") }
func Window(name string) Key { return Windows().text(name) }
