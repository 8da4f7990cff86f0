// Package sweep decides which stored files a server lacks, and which may be removed. It has no clock and does no I/O.
//
// A file is needed while a kept workflow names it. Before that, from the call that asks about it until the commit that
// names it, a lease protects it. Any other file is spare, and stays for reuse while the spare files are within a bound.
package sweep
