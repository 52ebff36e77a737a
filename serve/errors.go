package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// An outcome is how a request ended, with its status in each protocol.
type outcome struct {
	label string // in metrics and logs
	http  int
	grpc  codes.Code
}

// statusClientGone is the customary status for a response that nobody will read.
const statusClientGone = 499

var (
	succeeded       = outcome{"ok", http.StatusOK, codes.OK}
	invalid         = outcome{"invalid", http.StatusBadRequest, codes.InvalidArgument}
	unauthenticated = outcome{"unauthenticated", http.StatusUnauthorized, codes.Unauthenticated}
	forbidden       = outcome{"forbidden", http.StatusForbidden, codes.PermissionDenied}
	notFound        = outcome{"not_found", http.StatusNotFound, codes.NotFound}
	wrongMethod     = outcome{"wrong_method", http.StatusMethodNotAllowed, codes.Unimplemented}
	tooSlow         = outcome{"too_slow", http.StatusRequestTimeout, codes.DeadlineExceeded}
	outOfOrder      = outcome{"out_of_order", http.StatusConflict, codes.FailedPrecondition}
	tooLarge        = outcome{"too_large", http.StatusRequestEntityTooLarge, codes.ResourceExhausted}
	tooMany         = outcome{"too_many_sequences", http.StatusTooManyRequests, codes.ResourceExhausted}
	cancelled       = outcome{"cancelled", statusClientGone, codes.Canceled}
	timedOut        = outcome{"deadline", http.StatusGatewayTimeout, codes.DeadlineExceeded}
	failed          = outcome{"internal", http.StatusInternalServerError, codes.Internal}
	overloaded      = outcome{"overloaded", http.StatusServiceUnavailable, codes.Unavailable}
	unavailable     = outcome{"unavailable", http.StatusServiceUnavailable, codes.Unavailable}
)

// A refusal is an error that has its outcome.
type refusal struct {
	outcome
	message string
}

func (r *refusal) Error() string { return r.message }

func (o outcome) errorf(format string, args ...any) error {
	return &refusal{o, fmt.Sprintf(format, args...)}
}

// wrap gives err this outcome. It returns nil for nil.
func (o outcome) wrap(err error) error {
	if err == nil {
		return nil
	}
	return &refusal{o, err.Error()}
}

func outcomeOf(err error) outcome {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.outcome
	}
	switch {
	case err == nil:
		return succeeded
	case errors.Is(err, context.Canceled):
		return cancelled
	case errors.Is(err, context.DeadlineExceeded):
		return timedOut
	}
	return failed
}

// grpcError keeps the status of an error that comes from gRPC itself.
func grpcError(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	return status.Error(outcomeOf(err).grpc, err.Error())
}

// survive, when deferred, turns a panic into an error.
func (s *Server) survive(err *error) {
	if cause := recover(); cause != nil {
		s.config.Logger.Error("panic", "cause", cause, "stack", string(debug.Stack()))
		*err = failed.errorf("the server failed on this request; its log has the cause")
	}
}
