package messages

import (
	"errors"
	"fmt"
)

// Refuse makes a refusal.
func Refuse(code Refusal_Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string { return r.GetMessage() }

// CodeOf gives the code of the refusal in err's chain, or the unspecified code if there is none.
func CodeOf(err error) Refusal_Code {
	refusal, _ := errors.AsType[*Refusal](err)
	return refusal.GetCode()
}
