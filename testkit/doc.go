// Package testkit runs actors, and whole Muster clusters, on one thread in virtual time.
package testkit
