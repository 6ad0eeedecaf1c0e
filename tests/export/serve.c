// Runs an exported model through TensorFlow's C API, with none of our libraries loaded.
//
//   serve FOLDER OUTPUT_NODE OUTPUT_INDEX [INPUT_NODE RANK LENGTH...]...
//
// It reads the float32 inputs from stdin, and writes the output to stdout.
#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/c_api.h"

enum { kMost = 8 };  // Inputs, and axes of one.

static void Check(const TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

int main(int argc, char** argv) {
  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  const char* tag = "serve";
  TF_Session* session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag, 1,
                                                     graph, NULL, status);
  Check(status);

  TF_Output inputs[kMost];
  TF_Tensor* values[kMost];
  int count = 0;
  for (int at = 4; at < argc; ++count) {
    inputs[count] = (TF_Output){TF_GraphOperationByName(graph, argv[at++]), 0};
    const int rank = atoi(argv[at++]);
    int64_t lengths[kMost];
    size_t bytes = sizeof(float);
    for (int axis = 0; axis < rank; ++axis) bytes *= lengths[axis] = atoll(argv[at++]);
    values[count] = TF_AllocateTensor(TF_FLOAT, lengths, rank, bytes);
    if (fread(TF_TensorData(values[count]), 1, bytes, stdin) != bytes) return 2;
  }

  const TF_Output output = {TF_GraphOperationByName(graph, argv[2]), atoi(argv[3])};
  TF_Tensor* result;
  TF_SessionRun(session, NULL, inputs, values, count, &output, &result, 1, NULL, 0, NULL, status);
  Check(status);
  fwrite(TF_TensorData(result), 1, TF_TensorByteSize(result), stdout);
}
