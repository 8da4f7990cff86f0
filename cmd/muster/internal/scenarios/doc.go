// Package scenarios has only tests. They run clusters of real muster processes on loopback, and kill, freeze and cut
// off their members.
package scenarios
