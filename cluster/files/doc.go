// Package files gives the testkit and the command line the parts of Muster's handling of files that they share with package
// cluster. Nothing in it is for programs to use, which have the options Inputs, Outputs and Stage there.
//
// The work is done in the packages filesys, provenance, jobio, snapshot, delivery and transfer under cluster/internal, which
// also document the fields and methods of the types that are named here.
package files
