// A stand-in for libnvidia-ml.so.1. The file named by STAND_IN_GPUS is read at every call:
//
//   UUID BUSY_PERCENT USED_MB TOTAL_MB [PID:MB ...]     a GPU; a BUSY_PERCENT of -1 is refused, and -2 means MIG
//   GPU-old ...                                         the same, of a driver that has only the older call for memory
//   GPU-new ...                                         the same, with samples of its load, unit counters and an Xid
//   GPU-lost ...                                        one that has fallen off the bus
//   GPU-mute ...                                        one that gives an unknown error
//   mismatch                                            the library does not start
//   hang                                                the driver does not answer
#include <nvml.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <span>
#include <sstream>
#include <string>
#include <utility>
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
nvmlDevice_t failing = nullptr;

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
  if (devices.at(index).uuid == "GPU-mute") return NVML_ERROR_UNKNOWN;
  return devices.at(index).uuid == "GPU-lost" ? NVML_ERROR_GPU_IS_LOST : answer(device, &devices.at(index));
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

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t /*device*/, unsigned* limit) {
  return answer(limit, 300'000U);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t /*device*/, nvmlClockType_t type, unsigned* clock) {
  return type == NVML_CLOCK_SM ? answer(clock, 1410U) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetSamples(nvmlDevice_t device, nvmlSamplingType_t type, unsigned long long lastSeenTimeStamp,
                                  nvmlValueType_t* sampleValType, unsigned* sampleCount, nvmlSample_t* samples) {
  if (device->uuid != "GPU-new") return NVML_ERROR_NOT_SUPPORTED;
  *sampleValType = NVML_VALUE_TYPE_UNSIGNED_INT;
  samples[0] = {lastSeenTimeStamp + 1, {.uiVal = type == NVML_GPU_UTILIZATION_SAMPLES ? 80U : 20U}};
  samples[1] = {lastSeenTimeStamp + 2, {.uiVal = 100}};
  return answer(sampleCount, 2U);
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t* utilization,
                                             unsigned* processSamplesCount, unsigned long long lastSeenTimeStamp) {
  *utilization = {.pid = device->users.front().pid, .timeStamp = lastSeenTimeStamp + 1, .smUtil = 37};
  return answer(processSamplesCount, 1U);
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t* gpmSupport) {
  if (gpmSupport->version != NVML_GPM_SUPPORT_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return answer(&gpmSupport->isSupportedDevice, device->uuid == "GPU-new" ? 1U : 0U);
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* gpmSample) {
  return answer(gpmSample, reinterpret_cast<nvmlGpmSample_t>(gpmSample));
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t /*device*/, nvmlGpmSample_t /*gpmSample*/) { return NVML_SUCCESS; }

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* metricsGet) {
  if (metricsGet->version != NVML_GPM_METRICS_GET_VERSION || metricsGet->sample1 == metricsGet->sample2) {
    return NVML_ERROR_INVALID_ARGUMENT;
  }
  for (auto& metric : std::span(metricsGet->metrics, metricsGet->numMetrics)) {
    metric.nvmlReturn = NVML_SUCCESS;
    metric.value = metric.metricId == NVML_GPM_METRIC_SM_UTIL           ? 70
                   : metric.metricId == NVML_GPM_METRIC_ANY_TENSOR_UTIL ? 40
                                                                        : -1;
  }
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* set) { return answer(set, reinterpret_cast<nvmlEventSet_t>(set)); }

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long eventTypes, nvmlEventSet_t /*set*/) {
  if (device->uuid == "GPU-new" && eventTypes == nvmlEventTypeXidCriticalError) failing = device;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait(nvmlEventSet_t /*set*/, nvmlEventData_t* data, unsigned /*timeoutms*/) {
  if (failing == nullptr) return NVML_ERROR_TIMEOUT;
  return answer(
      data, {.device = std::exchange(failing, nullptr), .eventType = nvmlEventTypeXidCriticalError, .eventData = 74});
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t /*device*/, unsigned* count) { return answer(count, 7U); }

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t* migDevice) {
  static nvmlDevice_st instance;
  if (index != 2 || device->users.empty()) return NVML_ERROR_NOT_FOUND;
  instance = {"MIG-2", -1, device->used, device->total / 7, device->users};
  return answer(migDevice, &instance);
}
