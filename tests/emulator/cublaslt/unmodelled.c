/* The rest of cuBLASLt's functions. They take their arguments unseen, so its header is left out. */
#include "tests/emulator/node/node.h"

#define NOT_MODELLED(name)                                                                         \
    __attribute__((visibility("default"))) void name(void)                                         \
    {                                                                                              \
        node_fatal(#name " is not modelled");                                                      \
    }

NOT_MODELLED(cublasLtDisableCpuInstructionsSetMask)
NOT_MODELLED(cublasLtEmulationDescCreate)
NOT_MODELLED(cublasLtEmulationDescDestroy)
NOT_MODELLED(cublasLtEmulationDescGetAttribute)
NOT_MODELLED(cublasLtEmulationDescInit_internal)
NOT_MODELLED(cublasLtEmulationDescSetAttribute)
NOT_MODELLED(cublasLtGetCudartVersion)
NOT_MODELLED(cublasLtHeuristicsCacheGetCapacity)
NOT_MODELLED(cublasLtHeuristicsCacheSetCapacity)
NOT_MODELLED(cublasLtLoggerForceDisable)
NOT_MODELLED(cublasLtLoggerOpenFile)
NOT_MODELLED(cublasLtLoggerSetCallback)
NOT_MODELLED(cublasLtLoggerSetFile)
NOT_MODELLED(cublasLtLoggerSetLevel)
NOT_MODELLED(cublasLtLoggerSetMask)
NOT_MODELLED(cublasLtMatmulAlgoCapGetAttribute)
NOT_MODELLED(cublasLtMatmulAlgoConfigSetAttribute)
NOT_MODELLED(cublasLtMatmulAlgoGetIds)
NOT_MODELLED(cublasLtMatmulAlgoInit)
NOT_MODELLED(cublasLtMatrixTransform)
NOT_MODELLED(cublasLtMatrixTransformDescCreate)
NOT_MODELLED(cublasLtMatrixTransformDescDestroy)
NOT_MODELLED(cublasLtMatrixTransformDescGetAttribute)
NOT_MODELLED(cublasLtMatrixTransformDescInit_internal)
NOT_MODELLED(cublasLtMatrixTransformDescSetAttribute)
