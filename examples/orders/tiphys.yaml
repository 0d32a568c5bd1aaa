version: 1

files: [workflows/steps.yaml]

images:
  registry.example/shop/orders:
    command: [python, -m, orders]

buckets:
  shop-data: data

volumes:
  reports: .tiphys/reports

secrets:
  shop:
    token: {env: SHOP_TOKEN}

stubs:
  restart-dashboard:
    parameters: {generation: 1}

profiles:
  default:
    parameters: {file: orders.csv}
  gentle:
    parameters: {file: orders.csv}
    jobs: 1
