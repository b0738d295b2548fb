//go:build !unix

package server

import "math"

func descriptorLimit() int { return math.MaxInt32 }
