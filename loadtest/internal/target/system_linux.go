package target

import (
	"errors"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// UsageOf returns the usage of a process. It is zero for pid 0 and for a
// process that has gone.
func UsageOf(pid int) Usage {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}
	}
	status, err := process.NewStatus()
	if err != nil {
		return Usage{}
	}
	// This is the clock that clock_getcpuclockid names. It counts nanoseconds,
	// where /proc counts hundredths of a second.
	const schedulerClock = 2
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &cpu); err != nil {
		return Usage{}
	}
	return Usage{CPU: time.Duration(cpu.Nano()), Resident: int64(status.VmRSS), PeakResident: int64(status.VmHWM)}
}

// IdleTime returns how long the given cores have had nothing to run, in all.
func IdleTime(cpus []int) (time.Duration, error) {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	stat, err := system.Stat()
	var seconds float64
	for _, cpu := range cpus {
		seconds += stat.CPU[int64(cpu)].Idle + stat.CPU[int64(cpu)].Iowait
	}
	return time.Duration(seconds * float64(time.Second)), err
}

// CPUs returns the cores that this process may use, or nil where processes
// cannot be pinned.
func CPUs() []int {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil
	}
	var cpus []int
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// Confine moves this process to the given cores, and sizes Go's scheduler to them.
func Confine(cpus []int) error {
	runtime.GOMAXPROCS(len(cpus))
	// The second pass finds threads that were started during the first.
	for range 2 {
		threads, err := procfs.AllThreads(unix.Getpid())
		if err != nil {
			return err
		}
		for _, thread := range threads {
			if err := unix.SchedSetaffinity(thread.PID, setOf(cpus)); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return nil
}

// startOn starts a process that is on the given cores from its first
// instruction, so its runtime sizes itself to them, and that dies with this one.
func startOn(process *exec.Cmd, cpus []int) error {
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if cpus == nil {
		return process.Start()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own := setOf(CPUs())
	if err := unix.SchedSetaffinity(0, setOf(cpus)); err != nil {
		return err
	}
	return errors.Join(process.Start(), unix.SchedSetaffinity(0, own))
}

func setOf(cpus []int) *unix.CPUSet {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	return &set
}

func processorName() string {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return ""
	}
	processors, _ := system.CPUInfo() // the name is only a caption
	if len(processors) == 0 {
		return ""
	}
	return processors[0].ModelName
}
