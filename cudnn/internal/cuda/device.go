//go:build cuda && cgo && linux

package cuda

// #include "calls.h"
import "C"

import (
	"cmp"
	"errors"
)

// A Device is a card.
type Device struct{ id C.CUdevice }

// Init starts the driver and counts the cards.
func Init() (int, error) {
	if err := driverError("cuInit", C.call_cuInit()); err != nil {
		return 0, err
	}
	var n C.int
	err := driverError("cuDeviceGetCount", C.call_cuDeviceGetCount(&n))
	return int(n), err
}

// DriverVersion is the newest CUDA that the driver supports, as major*1000 + minor*10.
func DriverVersion() (int, error) {
	var v C.int
	err := driverError("cuDriverGetVersion", C.call_cuDriverGetVersion(&v))
	return int(v), err
}

// GetDevice returns the card of the given index.
func GetDevice(index int) (Device, error) {
	var d Device
	err := driverError("cuDeviceGet", C.call_cuDeviceGet(&d.id, C.int(index)))
	return d, err
}

// Name is the card's product name.
func (d Device) Name() (string, error) {
	var name [256]C.char
	err := driverError("cuDeviceGetName", C.call_cuDeviceGetName(&name[0], C.int(len(name)-1), d.id))
	return C.GoString(&name[0]), err
}

// Capability is the card's compute capability, as major*10 + minor.
func (d Device) Capability() (int, error) {
	var major, minor C.int
	err := cmp.Or(
		driverError("cuDeviceGetAttribute", C.call_cuDeviceGetAttribute(&major, C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, d.id)),
		driverError("cuDeviceGetAttribute", C.call_cuDeviceGetAttribute(&minor, C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, d.id)))
	return int(10*major + minor), err
}

// Attach makes the card's primary context current on this thread, until [Device.Detach].
func (d Device) Attach() error {
	var context C.CUcontext
	if err := driverError("cuDevicePrimaryCtxRetain", C.call_cuDevicePrimaryCtxRetain(&context, d.id)); err != nil {
		return err
	}
	if err := driverError("cuCtxSetCurrent", C.call_cuCtxSetCurrent(context)); err != nil {
		return errors.Join(err, d.Detach())
	}
	return nil
}

// Detach releases the primary context.
func (d Device) Detach() error {
	return driverError("cuDevicePrimaryCtxRelease", C.call_cuDevicePrimaryCtxRelease(d.id))
}
