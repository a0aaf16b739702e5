import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.api.resource.PlacementConstraints;
import org.apache.hadoop.yarn.api.resource.PlacementConstraints.PlacementTargets;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * An application master outside the cluster, which a test drives by lines. Its argument is its queue.
 *
 * <p>It reads "start NUMBER BOARDS ATTRIBUTE COMMAND", with "-" for no attribute, "stop NUMBER" and
 * "mark NUMBER". It prints "started NUMBER", "ended NUMBER STATUS", "marked NUMBER", and
 * "asked" after each heartbeat.
 */
public class Application {
  private static final String BOARDS = "yarn.io/fpga";

  private final YarnConfiguration settings = new YarnConfiguration();
  private final AMRMClient<AMRMClient.ContainerRequest> scheduler = AMRMClient.createAMRMClient();
  private final NMClient nodes = NMClient.createNMClient();
  private final Map<Long, String> commands = new HashMap<>();
  private final Map<Long, Container> containers = new HashMap<>();
  private final Map<ContainerId, Long> numbers = new HashMap<>();

  public static void main(String[] arguments) throws Exception {
    Application application = new Application();
    application.register(arguments[0]);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    while (true) {
      while (input.ready()) {
        application.obey(input.readLine().split(" ", 5));
      }
      application.heartbeat();
      Thread.sleep(200);
    }
  }

  private void register(String queue) throws Exception {
    YarnClient client = YarnClient.createYarnClient();
    client.init(settings);
    client.start();
    ApplicationSubmissionContext context = client.createApplication().getApplicationSubmissionContext();
    context.setQueue(queue);
    context.setUnmanagedAM(true);
    context.setAMContainerSpec(launch(""));
    ApplicationId id = client.submitApplication(context);
    ApplicationAttemptId attempt = ApplicationAttemptId.newInstance(id, 1);
    while (client.getApplicationAttemptReport(attempt).getYarnApplicationAttemptState()
        != YarnApplicationAttemptState.LAUNCHED) {
      Thread.sleep(100);
    }
    UserGroupInformation.getCurrentUser().addToken(client.getAMRMToken(id));
    scheduler.init(settings);
    scheduler.start();
    nodes.init(settings);
    nodes.start();
    scheduler.registerApplicationMaster("localhost", 0, "");
  }

  private void obey(String[] words) throws Exception {
    long number = Long.parseLong(words[1]);
    if (words[0].equals("mark")) {
      System.out.println("marked " + number);
      return;
    }
    if (words[0].equals("stop")) {
      nodes.stopContainer(containers.get(number).getId(), containers.get(number).getNodeId());
      return;
    }
    commands.put(number, words[4]);
    Resource size = Resource.newInstance(128, 1, Map.of(BOARDS, Long.parseLong(words[2])));
    SchedulingRequest request = SchedulingRequest.newBuilder()
        .allocationRequestId(number)
        .priority(Priority.newInstance(1))
        .executionType(ExecutionTypeRequest.newInstance())
        .allocationTags(Set.of())
        .resourceSizing(ResourceSizing.newInstance(1, size))
        .build();
    if (!words[3].equals("-")) {
      request.setPlacementConstraint(PlacementConstraints.targetNodeAttribute(
          PlacementConstraints.NODE, NodeAttributeOpCode.EQ, PlacementTargets.nodeAttribute(words[3], "true"))
          .build());
    }
    scheduler.addSchedulingRequests(List.of(request));
  }

  private void heartbeat() throws Exception {
    var response = scheduler.allocate(0);
    for (ContainerStatus status : response.getCompletedContainersStatuses()) {
      System.out.println("ended " + numbers.get(status.getContainerId()) + " " + status.getExitStatus());
    }
    for (Container container : response.getAllocatedContainers()) {
      long number = container.getAllocationRequestId();
      containers.put(number, container);
      numbers.put(container.getId(), number);
      nodes.startContainer(container, launch(commands.get(number)));
      System.out.println("started " + number);
    }
    System.out.println("asked");
  }

  private static ContainerLaunchContext launch(String command) {
    return ContainerLaunchContext.newInstance(Map.of(), Map.of(), List.of(command), null, null, null);
  }
}
