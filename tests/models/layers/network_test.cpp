#include "core/input/catalog.hpp"
#include "studies/layers/layer_columns.hpp"
#include "tests/models/layers/layer_fixtures.hpp"

namespace epochcast::tests {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string last_shape(const Workload& workload) {
  return shape_text(workload.network->operation(workload.network->layers.back()).output);
}

TEST(Network, ShapesParametersAndFlopsAreAsComputedByHand) {
  struct Known {
    const char *input, *layers, *output;
    double parameters, flops;
  };
  for (const Known& known : std::initializer_list<Known>{
           {"[3,224,224]", R"({"op":"conv","channels":64,"kernel":7,"stride":2,"padding":3})", "64x112x112", 9408,
            2. * 9408 * 112 * 112},
           {"[4,9,9,9]", R"({"op":"conv","channels":8,"kernel":2,"stride":2,"bias":true})", "8x5x5x5", 264,
            2. * 256 * 125},
           {"[2,20,20]", R"({"op":"conv","channels":2,"kernel":3,"dilation":4,"padding":0})", "2x12x12", 36,
            2. * 36 * 144},
           {"[8,6,6]", R"({"op":"conv","channels":4,"kernel":[1,3],"groups":2,"padding":[0,[0,1]]})", "4x6x5", 48,
            2. * 48 * 30},
           {"[8,10]", R"({"op":"conv","kernel":3,"groups":"depthwise"})", "8x10", 24, 2. * 24 * 10},
           {"[4,5,5]", R"({"op":"conv-transpose","channels":2,"kernel":3,"stride":2,"padding":1,"output_padding":1})",
            "2x10x10", 72, 2. * 72 * 25},
           {"[4,5,5]", R"({"op":"conv-transpose","channels":2,"kernel":4,"stride":2})", "2x10x10", 128, 2. * 128 * 25},
           {"[1,6,6]", R"({"op":"maxpool","kernel":3,"stride":2,"ceil":true})", "1x3x3", 0, 0},
           {"[1,5,5]", R"({"op":"maxpool","kernel":2,"padding":1,"ceil":true})", "1x3x3", 0, 0},
           {"[7,3,3]", R"({"op":"avgpool","global":true,"then":["batchnorm","flatten"]})", "7", 14, 0},
           {"[10,16]", R"({"op":"dense","features":4,"then":["layernorm"]})", "10x4", 68 + 8, 2. * 10 * 64},
           {"[2,5,3]", R"({"op":"matmul","from":["input","input"],"transpose":true})", "2x5x5", 0, 2. * 2 * 25 * 3},
           {"[2,5,3]", R"({"name":"b","op":"relu","input":[3,7]},{"op":"matmul","from":["input","b"]})", "2x5x7", 0,
            2. * 10 * 3 * 7},
           {"[5,3]",
            R"({"op":"gather","rows":40,"then":["scale"]},{"op":"dense","features":2},{"op":"scatter","rows":6})",
            "6x2", 8, 2. * 40 * 6},
           {"[5,3]", R"({"op":"transpose","shape":[3,5],"then":["all-gather","all-to-all"]})", "3x5", 0, 0},
           {"[10,16]", R"({"op":"attention","heads":4})", "10x16", 0, 4. * 100 * 16},
           {"[3,4,4]", R"({"op":"avgpool","global":true},{"op":"multiply","from":["previous","input"]})", "3x4x4", 0,
            0},
           {"[3,4,4]", R"({"op":"concat","from":["input","input"],"axis":2},{"op":"upsample","scale":2})", "3x8x16", 0,
            0},
           {"[3,4,4]", R"({"op":"generic","type":"Fft","input":[9,2],"shape":[5],"parameters":7})", "5", 7, 0}}) {
    const Workload workload = workload_of_layers(known.input, known.layers);
    EXPECT_EQ(last_shape(workload), known.output) << known.layers;
    EXPECT_EQ(workload.parameters, known.parameters) << known.layers;
    EXPECT_EQ(flops_of_pass(workload, false), known.flops) << known.layers;
  }
}

TEST(Network, OnlyTheFirstLayerSkipsTheGradientOfItsInput) {
  const Workload workload = workload_of_layers("[8]", R"({"op":"relu"},{"op":"dense","features":8,"repeat":3})");
  EXPECT_EQ(flops_of_pass(workload, true), 5 * 128);
}

TEST(Network, FrozenLayersOnlyPassGradientsOn) {
  struct Known {
    const char* layers;
    double trained, frozen, backward_products;
  };
  // Each product takes 128 FLOP, and each layer has 72 parameters.
  for (const Known& known : std::initializer_list<Known>{
           {R"({"op":"dense","features":8,"frozen":true,"then":["layernorm"]},{"op":"dense","features":8})", 72, 88, 1},
           {R"({"op":"dense","features":8},{"op":"dense","features":8,"frozen":true})", 72, 72, 2},
           {R"({"frozen":true,"layers":[{"op":"dense","features":8},{"op":"attention","heads":1},
               {"op":"dense","features":8,"frozen":false},{"op":"dense","features":8}]})",
            72, 144, 2},
           {R"({"op":"dense","features":8},{"shared":true,"repeat":2,"layers":[{"op":"dense","features":8}]})", 72, 0,
            5},
           {R"({"op":"dense","features":8},{"op":"dense","features":8,"parameters":8})", 80, 0, 3}}) {
    const Workload workload = workload_of_layers("[1,8]", known.layers);
    EXPECT_EQ(workload.parameters, known.trained) << known.layers;
    EXPECT_EQ(workload.frozen_parameters, known.frozen) << known.layers;
    EXPECT_EQ(flops_of_pass(workload, true), 128 * known.backward_products) << known.layers;
  }
  EXPECT_THAT(refusal([] { return workload_of_layers("[1]", R"({"op":"coarse","flops":"1 GFLOP","frozen":true})"); }),
              HasSubstr("cannot be `frozen`"));
}

TEST(Network, RecyclingRecomputationAndForcesRepeatProducts) {
  struct Known {
    const char* keys;
    double forward_products, backward_products;
  };
  // Of two layers, the first has no gradient of its input unless that is a result.
  for (const Known& known : std::initializer_list<Known>{{R"("forward_passes":2.5)", 5, 3},
                                                         {R"("recompute":true)", 2, 5},
                                                         {R"("recompute":true,"forward_passes":3)", 6, 5},
                                                         {R"("recompute":true,"frozen":true)", 2, 0},
                                                         {R"("differentiate":true)", 4, 8}}) {
    const Workload workload = workload_of_layers(
        "[1,8]",
        fmt::format(R"({{{},"layers":[{{"op":"dense","features":8,"then":["silu"],"repeat":2}}]}})", known.keys));
    EXPECT_EQ(flops_of_pass(workload, false), 128 * known.forward_products) << known.keys;
    EXPECT_EQ(flops_of_pass(workload, true), 128 * known.backward_products) << known.keys;
  }
}

TEST(Network, ValuesComeFromTheEntryThenTheBlockThenTheFile) {
  const std::string_view blocks = R"(, "with": {"n": 2, "wide": 9}, "blocks": {
      "wide": {"layers": [{"block": "own", "with": {"n": "$wide"}}]},
      "own": {"with": {"n": 3}, "layers": [{"op": "dense", "features": "$n"}]},
      "plain": {"layers": [{"op": "dense", "features": "$n"}]}})";
  const auto output = [&](std::string_view layers) { return last_shape(workload_of_layers("[1]", layers, blocks)); };
  EXPECT_EQ(output(R"({"block": "plain"})"), "2");
  EXPECT_EQ(output(R"({"block": "own"})"), "3");
  EXPECT_EQ(output(R"({"block": "wide"})"), "9");
  EXPECT_EQ(output(R"({"block": "own", "with": {"n": "$n"}})"), "2");
}

TEST(Network, MlperfWorkloadsHaveTheirPublishedCounts) {
  struct Known {
    const char* name;
    double parameters, forward, training;
  };
  for (const Known& known :
       {Known{"cosmoflow", 8'907'556, 68.9e9, 192.1e9}, Known{"cosmoflow-k2", 5'597'604, 20.4e9, 56.9e9},
        Known{"deepcam", 56'454'720, 655e9, 1960e9}}) {
    const Workload workload = workload_in_catalog(known.name);
    EXPECT_EQ(workload.parameters, known.parameters);
    EXPECT_NEAR(flops_of_pass(workload, false) / known.forward, 1, 0.001);
    EXPECT_NEAR((flops_of_pass(workload, false) + flops_of_pass(workload, true)) / known.training, 1, 0.003);
  }
  EXPECT_EQ(workload_in_catalog("opencatalyst").parameters, 1'810'182);
  EXPECT_EQ(workload_in_catalog("openfold").parameters, 93'229'082);
}

// The counts are those of PyTorch's FlopCounterMode, on torchvision's RetinaNet and on a U-Net of torch.nn layers.
TEST(Network, MlperfTrainingWorkloadsHaveTheCountsOfPyTorch) {
  const Workload unet = workload_in_catalog("unet3d");
  EXPECT_EQ(unet.parameters, 31'190'243);
  EXPECT_EQ(flops_of_pass(unet, false), 954'597'376'000);
  EXPECT_EQ(flops_of_pass(unet, true), 1'905'570'873'344);

  const Workload retinanet = workload_in_catalog("retinanet");
  EXPECT_EQ(retinanet.parameters, 36'849'004);
  EXPECT_EQ(retinanet.frozen_parameters, 211'648);
  EXPECT_EQ(flops_of_pass(retinanet, false), 402'416'789'504);
  // PyTorch counts the filter's gradient of the 13 trained convolutions of 32 groups as if they had one group.
  const double grouped = 13 * (2. * 256 * 8 * 9 * 100 * 100);
  EXPECT_EQ(flops_of_pass(retinanet, true), 907'151'659'008 - 31 * grouped);
}

// Traced in PyTorch from PyTorch Geometric's blocks, on a graph of the same size, with forces from autograd.
TEST(Network, OpenCatalystHasTheFlopsOfATraceOfDimeNet) {
  const Workload workload = workload_in_catalog("opencatalyst");
  EXPECT_NEAR(flops_of_pass(workload, false) / 13.9417e9, 1, 1e-4);
  EXPECT_NEAR(flops_of_pass(workload, true) / 27.8830e9, 1, 1e-4);
}

// Traced in PyTorch, in fp32, from the port of OpenFold in Hugging Face's transformers. It has no dropout.
TEST(Network, OpenFoldsModulesHaveTheWorkOfATrace) {
  struct Known {
    const char* prefix;
    double flops, bytes;
  };
  const Workload workload = workload_in_catalog("openfold");
  for (const Known& known : {Known{"cycle.evoformer.2.pair.starting.", 19.3945e9, 3.326e9},
                             Known{"cycle.evoformer.2.pair.product.1.", 17.1799e9, 1.378e9},
                             Known{"cycle.structure.again.1.", 1.4072e9, 0.612e9}}) {
    Flops flops;
    Bytes bytes;
    std::vector<Kernel> kernels;
    for (const NetworkLayer& layer : workload.network->layers) {
      if (!layer.name.starts_with(known.prefix)) continue;
      list_kernels(workload.network->operation(layer), {}, kernels);
      for (const Kernel& kernel : kernels) {
        if (kernel.backward) continue;
        flops += kernel.flops;
        bytes += kernel.bytes;
      }
    }
    EXPECT_NEAR(flops.value() / known.flops, 1, 1e-3) << known.prefix;
    EXPECT_NEAR(bytes.value() / known.bytes, 1, 0.25) << known.prefix;
  }
}

TEST(Network, ImageNetWorkloadsHaveTheCountsThatTorchvisionStates) {
  struct Known {
    const char* name;
    double parameters, giga_multiply_adds;
  };
  for (const Known& known : std::initializer_list<Known>{{"alexnet-owt", 61'100'840, 0.714},
                                                         {"vgg16", 138'357'544, 15.47},
                                                         {"vgg19-bn", 143'678'248, 19.632},
                                                         {"resnet18", 11'689'512, 1.814},
                                                         {"resnet50", 25'557'032, 4.089},
                                                         {"resnet152", 60'192'808, 11.514},
                                                         {"resnext101-32x8d", 88'791'336, 16.414},
                                                         {"densenet161", 28'681'000, 7.728},
                                                         {"efficientnet-b0", 5'288'548, 0.386},
                                                         {"mnasnet1-3", 6'282'256, 0.526},
                                                         {"shufflenet-v2-x1-5", 3'503'624, 0.296},
                                                         {"squeezenet1-1", 1'235'496, 0.349}}) {
    const Workload workload = workload_in_catalog(known.name);
    EXPECT_EQ(workload.parameters, known.parameters) << known.name;
    EXPECT_NEAR(flops_of_pass(workload, false) / 2e9, known.giga_multiply_adds, 0.001) << known.name;
  }
}

TEST(Network, EveryCatalogLayerSurvivesARowOfALayersTable) {
  int rows = 0;
  for (const std::string_view name : catalog_names("workload")) {
    if (catalog_entry("workload", name).has("transformer")) continue;
    const Workload workload = workload_in_catalog(name);
    for (const Operation& operation : workload.network->operations) {
      const Json columns = columns_of_operation(operation);
      // A row has no column for pooling that rounds up.
      if (columns.is_null() || operation.op->name == "maxpool") continue;
      const Operation again = operation_of_columns(Input(columns, "row"));
      EXPECT_EQ(element_count(again.output), element_count(operation.output)) << name << columns;
      // Weights that an earlier layer has are not counted again.
      if (const double own = operation.parameters + operation.frozen_parameters; own > 0) {
        EXPECT_EQ(again.parameters, own) << name << columns;
      }
      ++rows;
    }
  }
  EXPECT_GT(rows, 1000);
}

TEST(Network, ShapesThatDoNotJoinUpNameTheLayer) {
  const std::string message = refusal([] {
    return workload_of_layers("[3,8,8]", R"({"name":"stage","repeat":2,"layers":[
        {"op":"conv","channels":4,"kernel":3},{"name":"join","op":"add","from":["previous","input"]}]})");
  });
  EXPECT_THAT(message, AllOf(HasSubstr("test.json"), HasSubstr("stage.1.join"), HasSubstr("4x8x8 and 3x8x8")));
}

TEST(Network, BadLayersAreRefusedWithTheCause) {
  for (const auto& [layers, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"", "has no layer"},
           {R"({"op":"cnov"})", R"(did you mean "conv")"},
           {R"({"op":"conv","channels":4,"kernal":3})", R"(did you mean "kernel")"},
           {R"({"op":"conv","channels":4,"kernel":9,"padding":0})", "leaves nothing"},
           {R"({"op":"conv","channels":4,"kernel":[3,3,3]})", "one for each spatial axis"},
           {R"({"op":"conv","channels":4,"kernel":3,"groups":2})", "do not divide"},
           {R"({"op":"conv","channels":4,"kernel":3,"stride":0})", "stride"},
           {R"({"op":"flatten"},{"op":"conv","channels":4,"kernel":1})", "spatial axes"},
           {R"({"op":"reshape","shape":[5]})", "do not join up"},
           {R"({"op":"relu","from":"later"},{"name":"later","op":"relu"})", "no earlier layer"},
           {R"({"op":"relu","from":["input","input"]})", "takes 1 input"},
           {R"({"op":"relu","then":["dense"]})", "an entry of its own"},
           {R"({"op":"dense","features":"$width"})", "no `with`"},
           {R"({"with":{"widht":2},"layers":[{"op":"dense","features":"$width"}]})", R"(did you mean "width")"},
           {R"({"block":"missing"})", "`blocks` has no"},
           {R"({"block":"loop"})", "nest deeper"},
           {R"({"repeat":100000,"layers":[{"repeat":100000,"layers":[]}]})", "more than 100000 layers"},
           {R"({"op":"upsample","scale":1000,"repeat":9})", "too large"},
           {R"({"op":"transpose","shape":[5]})", "do not join up"},
           {R"({"op":"relu","forward_passes":0.5})", "must be from 1 to 1000"},
           {R"({"op":"relu","recompute":true})", "recompute"},
           {R"({"op":"relu","split":"rws"})", R"(did you mean "rows")"},
           {R"({"op":"conv","channels":4,"kernel":3,"split":"rows"})", "cannot be split by rows"},
           {R"({"op":"coarse","flops":"1 GFLOP","differentiate":true})", "states its own backward pass"},
           {R"({"op":"timed","forward":"1 s","backward":"1 s","forward_passes":2})", "for a whole step"},
           {R"({"op":"timed","forward":1,"backward":"1 s"})", "unit"}}) {
    const std::string_view text = layers;
    const auto parse = [&] {
      return workload_of_layers("[3,8,8]", text, R"(,"blocks":{"loop":{"layers":[{"block":"loop"}]}})");
    };
    EXPECT_THAT(refusal(parse), HasSubstr(cause)) << layers;
  }
}

}  // namespace
}  // namespace epochcast::tests
