package docker

// Memory is not measured: the engine's may be another machine's than the supervisor's.
func (*sandbox) Memory() int64 { return 0 }
