#include "go_asm.h"
#include "textflag.h"

#define SYS_exit	60
#define SYS_clone3	435

// func cloneAndCall(args *cloneArgs, calls *systemCall, failed *bool) (pid int)
//
// The child runs on the parent's stack, so it keeps to registers, and never returns.
TEXT ·cloneAndCall(SB), NOSPLIT|NOFRAME, $0-32
	MOVQ	args+0(FP), DI
	MOVQ	$cloneArgs__size, SI
	MOVQ	calls+8(FP), BX
	MOVQ	failed+16(FP), R12
	MOVQ	$SYS_clone3, AX
	SYSCALL
	TESTQ	AX, AX
	JZ	child
	MOVQ	AX, pid+24(FP)
	RET

child:
	MOVQ	systemCall_number(BX), AX
	MOVQ	systemCall_args+0(BX), DI
	MOVQ	systemCall_args+8(BX), SI
	MOVQ	systemCall_args+16(BX), DX
	SYSCALL
	CMPQ	AX, systemCall_result(BX)
	JNE	fail
	ADDQ	$systemCall__size, BX
	JMP	child

fail:
	MOVB	$1, (R12)
	MOVQ	$127, DI
	MOVQ	$SYS_exit, AX
	SYSCALL
	JMP	fail
