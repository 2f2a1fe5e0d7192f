# A small Dask cluster around one shared folder, $WEBTEXT_FOLDER, which holds recipe.yaml and its inputs.
# No port is published, because whoever reaches a Dask scheduler can run code on its workers.
name: webtext

x-webtext: &webtext
  image: webtext
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  volumes: ["${WEBTEXT_FOLDER:?set it to the folder with recipe.yaml}:/data"]

services:
  scheduler:
    <<: *webtext
    entrypoint: [dask, scheduler, --no-dashboard]
  worker:
    <<: *webtext
    entrypoint: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    depends_on: [scheduler]
    deploy: {replicas: 4}
  run:
    <<: *webtext
    entrypoint: [webtext, run, --runner, DaskRunner, --dask_client_address, "tcp://scheduler:8786"]
    command: [recipe.yaml]
    depends_on: [worker]
    profiles: [driver]
