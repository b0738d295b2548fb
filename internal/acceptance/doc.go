// Package acceptance holds tests of a whole gateway, driven from outside over real
// TCP. Start with defining_test.go.
package acceptance
