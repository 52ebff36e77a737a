//go:build cuda && cgo && linux

package cudnn

import (
	"cmp"
	"fmt"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
)

// findDevice loads the libraries and checks that they and the card suit one another.
func findDevice(index int) (cuda.Device, Info, error) {
	device, err := findCard(index)
	if err != nil {
		return device, Info{}, err
	}
	name, nameErr := device.Name()
	capability, capabilityErr := device.Capability()
	driver, driverErr := cuda.DriverVersion()
	if err := cmp.Or(nameErr, capabilityErr, driverErr); err != nil {
		return device, Info{}, fmt.Errorf("cannot query GPU %d (%w); check it with nvidia-smi", index, err)
	}
	if err := cuda.LoadCUDNN(); err != nil {
		return device, Info{}, fmt.Errorf("cannot load cuDNN 9 (%w); install it, and put its folder on LD_LIBRARY_PATH", err)
	}
	version, builtFor := cuda.CUDNNVersions()
	info := Info{
		Name:       name,
		Capability: fmt.Sprintf("%d.%d", capability/10, capability%10),
		Driver:     cudaVersion(driver),
		CUDNN:      fmt.Sprintf("%d.%d.%d for CUDA %s", version/10000, version/100%100, version%100, cudaVersion(builtFor)),
	}
	// Left alone, the first case would show only as a failed kernel launch.
	switch {
	case capability < 75 && (version >= 91100 || builtFor >= 13000):
		return device, info, fmt.Errorf("cuDNN %s is too new for %s (compute capability %s); install cuDNN 9.10.2 for CUDA 12", info.CUDNN, name, info.Capability)
	case builtFor/1000 > driver/1000:
		return device, info, fmt.Errorf("cuDNN %s is too new for the driver, which supports CUDA %s; update the driver, or install cuDNN for CUDA %d", info.CUDNN, info.Driver, driver/1000)
	}
	if err := cuda.LoadCUBLAS(builtFor / 1000); err != nil {
		return device, info, fmt.Errorf("cannot load the cuBLAS that cuDNN needs (%w); install it, and put its folder on LD_LIBRARY_PATH", err)
	}
	return device, info, nil
}

// CheckDriver reports a host that has no NVIDIA driver. Unlike [Open], it is quick.
func CheckDriver() error {
	if err := cuda.LoadDriver(); err != nil {
		return fmt.Errorf("%w: cannot load the NVIDIA driver (%w); install it or, in a container, run with --gpus all", ErrNoGPU, err)
	}
	return nil
}

func findCard(index int) (cuda.Device, error) {
	if err := CheckDriver(); err != nil {
		return cuda.Device{}, err
	}
	count, err := cuda.Init()
	if err != nil {
		return cuda.Device{}, fmt.Errorf("%w: the driver shows none (%w); check nvidia-smi and CUDA_VISIBLE_DEVICES", ErrNoGPU, err)
	}
	if index < 0 || index >= count {
		return cuda.Device{}, fmt.Errorf("there is no GPU %d: CUDA shows %d, counted from 0; choose another with --device", index, count)
	}
	return cuda.GetDevice(index)
}

func cudaVersion(v int) string { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) }
