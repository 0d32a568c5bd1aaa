# So that an overlay which sets another namespace changes the FlowSchema's subject too.
namespace:
  - kind: FlowSchema
    path: spec/rules/subjects/serviceAccount/namespace
