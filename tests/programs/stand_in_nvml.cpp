// A stand-in for libnvidia-ml.so.1. The file named by STAND_IN_GPUS is read at every call:
//
//   UUID BUSY_PERCENT USED_MB TOTAL_MB [PID:MB ...]     a GPU; a BUSY_PERCENT of -1 is refused, and -2 means MIG
//   GPU-old ...                                         the same, of a driver that has only the older call for memory
//   mismatch                                            the library does not start
//   hang                                                the driver does not answer
#include <nvml.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

struct nvmlDevice_st {
  std::string uuid;
  int busy = 0;
  unsigned long long used = 0;
  unsigned long long total = 0;
  std::vector<nvmlProcessInfo_t> users;
};

namespace {

constexpr unsigned long long kReservedBytes = 2 << 20;

std::vector<nvmlDevice_st> devices;

nvmlReturn_t load() {
  devices.clear();
  std::ifstream file(std::getenv("STAND_IN_GPUS"));
  for (std::string line; std::getline(file, line);) {
    if (line == "mismatch") return NVML_ERROR_LIB_RM_VERSION_MISMATCH;
    if (line == "hang") sleep(3600);
    auto& device = devices.emplace_back();
    std::istringstream words(line);
    words >> device.uuid >> device.busy >> device.used >> device.total;
    nvmlProcessInfo_t user{};
    for (char colon = 0; words >> user.pid >> colon >> user.usedGpuMemory; device.users.push_back(user)) {
      user.usedGpuMemory <<= 20U;
    }
  }
  return NVML_SUCCESS;
}

template <class Value>
nvmlReturn_t answer(Value* place, Value value) {
  *place = value;
  return NVML_SUCCESS;
}

}  // namespace

// The header turns these names into the versioned ones that the collector must ask for.
nvmlReturn_t nvmlInit() { return load(); }

nvmlReturn_t nvmlDeviceGetCount(unsigned* deviceCount) {
  load();
  return answer(deviceCount, static_cast<unsigned>(devices.size()));
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
  return answer(device, &devices.at(index));
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  std::snprintf(uuid, length, "%s", device->uuid.c_str());
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t /*device*/, char* name, unsigned length) {
  std::snprintf(name, length, "Stand-in");
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* currentMode, unsigned* pendingMode) {
  *pendingMode = device->busy == -2 ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
  return answer(currentMode, *pendingMode);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* utilization) {
  return device->busy < 0 ? NVML_ERROR_NOT_SUPPORTED
                          : answer(utilization, {.gpu = static_cast<unsigned>(device->busy), .memory = 3});
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  const auto used = (device->used << 20U) + kReservedBytes;
  return answer(memory, {.total = device->total << 20U, .free = (device->total << 20U) - used, .used = used});
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (device->uuid == "GPU-old") return NVML_ERROR_FUNCTION_NOT_FOUND;
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return answer(memory, {.version = memory->version,
                         .total = device->total << 20U,
                         .reserved = kReservedBytes,
                         .free = ((device->total - device->used) << 20U) - kReservedBytes,
                         .used = device->used << 20U});
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t /*device*/, unsigned* power) { return answer(power, 250'000U); }

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t /*device*/, nvmlTemperatureSensors_t sensorType, unsigned* temp) {
  return sensorType == NVML_TEMPERATURE_GPU ? answer(temp, 71U) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long* clocksEventReasons) {
  *clocksEventReasons = device->busy == 100 ? nvmlClocksEventReasonSwPowerCap : nvmlClocksEventReasonGpuIdle;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned* infoCount, nvmlProcessInfo_t* infos) {
  std::copy(device->users.begin(), device->users.end(), infos);
  return answer(infoCount, static_cast<unsigned>(device->users.size()));
}
