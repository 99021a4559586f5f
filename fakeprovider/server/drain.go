package server

// Drain is Close for the end of a test. The provider first does the work that it has
// in hand, such as writes whose clients have given up, and Observe is told of it. That
// takes no waiting, so an Observation may end in the future.
func (s *Server) Drain() {
	now := s.lock()
	s.closed = true
	s.core.Drain(now)
	s.unlock(now)
	s.Close()
}
