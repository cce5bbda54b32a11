//go:build linux && adaptive

package main

import _ "github.com/fitprocs/fitprocs/adaptive"
